"""Making a model smaller without training: fewer heads, neurons and blocks, a narrower stream, and zeros."""
