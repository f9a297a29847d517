"""The store on an OpenSearch cluster, which any number of processes may share."""
