"""The `id_map` stage, and the stages that read or look up its mapping rows."""
