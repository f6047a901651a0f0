"""A trained model, stored so that any backend can apply it to raw rows."""
