"""The keys of `kgmerge.yaml`, as typed models."""
