"""The demo's made-up mine."""
