"""What a server can be asked, as typed results. Nothing here prints.

Each module has a result's types and a function that fetches it from one `Client`. The commands
show results through `memglass.views`.
"""
