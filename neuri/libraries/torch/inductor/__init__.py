"""What reaches into Inductor: its private names, its caches, and cheaper builds of kernels."""
