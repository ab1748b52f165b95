"""Read-only file trees (folders, archives, images) and the dynamic loader's search over them."""
