"""MongoDB: the connection, our collections, and the embedded server."""
