"""What a server can be asked, as typed results. Nothing here prints.

Each module has a result's types, a function that fetches it from one `Client`, and one that merges
the results of several nodes. The commands show results through `memglass.views`.
"""
