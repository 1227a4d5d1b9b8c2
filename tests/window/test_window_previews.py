"""Previews, which Blender renders on a thread of their own beside the viewport."""


def test_an_assets_thumbnail_is_rendered_while_the_viewport_draws(blender):
    blender.do("add_primitive('cube', emissive((0, 1, 0), name='Green'))")
    blender.do("bpy.data.materials['Green'].asset_mark()")
    blender.do("bpy.data.materials['Green'].asset_generate_preview()")
    pixels = "bpy.data.materials['Green'].preview.image_pixels_float[:]"
    blender.wait(f"not bpy.app.is_job_running('RENDER_PREVIEW') and any({pixels})")
    assert blender.run(f"max({pixels}[1::4]), max({pixels}[0::4])") == (1, 0)
    assert blender.color_at((0, -1, 0)) == ["green"]
