"""The networks, one block to a file. Importing them needs only torch and timm."""
