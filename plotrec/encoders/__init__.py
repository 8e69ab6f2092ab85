"""From an item to named blocks of features. Each module here that defines an `Encoder` is found by itself."""
