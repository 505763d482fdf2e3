"""The Faust agents that apply batches to Redis, whatever the pipeline and the transport."""
