"""What gpuwhy refuses to read. Each limit lies well above real use; docs/scan.md lists them."""

MIB = 1 << 20
GIB = 1 << 30

NESTING = 4  # archives within archives, the outermost included
MEMBERS = 2_000_000  # in one archive, with those nested in it
# An archive may hold the larger of these two.
INFLATED_BYTES = 16 * GIB
INFLATED_RATIO = 100
PATH_LENGTH = 4096  # of a member; Linux can open no longer one
LAYERS = 1000  # of one image

IMAGE_BYTES = 512 * MIB  # one decompressed cubin or PTX; the largest seen has 136 MB (NCCL)
MODULE_BYTES = GIB  # one module, when its kernels are asked for
TABLE_BYTES = 256 * MIB  # one table of symbols or strings
SECTIONS = 500_000
IMAGES_IN_MODULE = 4096
MODULES_IN_FILE = 1_000_000  # cuFFT has 23,983
LINKED_LIBRARIES = 4096
METADATA_BYTES = 16 * MIB
SAVED_SCAN_BYTES = 256 * MIB
