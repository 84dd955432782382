cudaguard_component(cg_image USES cg_instrument cg_support cg_zstd cg_lz4)
