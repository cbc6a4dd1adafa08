"""Reading SSSOM mapping sets."""
