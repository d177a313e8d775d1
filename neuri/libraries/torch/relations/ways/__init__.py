"""What the ways of relations call. These modules import torch, and scripts carry their text."""
