"""Our own calls to a model, which go through the gateway like an agent's."""
