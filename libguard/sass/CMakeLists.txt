cudaguard_component(cg_sass USES cg_image cg_instrument cg_support)
