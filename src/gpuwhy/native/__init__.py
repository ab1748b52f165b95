"""ctypes bindings to the driver's own libraries."""
