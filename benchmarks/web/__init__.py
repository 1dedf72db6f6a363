"""The TypeScript host against transformers.js, and against its own bare graph."""
