load_from:
  - python_module:
      module_name: kgmerge_assets.definitions
      location_name: kgmerge
