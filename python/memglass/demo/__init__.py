"""A simulated shop and its cache, for trying memglass with no application at hand."""
