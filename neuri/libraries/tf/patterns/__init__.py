"""Seeds from the rewrite patterns of the TFLite converter, and of the passes before it."""
