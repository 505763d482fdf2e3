"""How batches reach the agents: in-process Faust channels, or Kafka."""
