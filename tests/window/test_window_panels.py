"""The panels, drawn by Blender itself. The fixture fails a test in which one of them raises."""

import numpy as np

SIDEBAR = "next(each for each in area().regions if each.type == 'UI')"


def test_the_sidebar_follows_the_frames_without_causing_more(blender):
    blender.do("add_primitive('cube'); space().show_region_ui = True")
    try:
        blender.wait(f"{SIDEBAR}.active_panel_category not in ('', 'UNSUPPORTED')")
        blender.run(f"{SIDEBAR}.active_panel_category = 'Meshlet'; area().tag_redraw()")
        shown = "module('addon.ui.stats_panel')._shown is module('addon.last_frame').latest()"
        blender.wait(f"is_settled() and {shown}")
        frames = blender.run("len(module('addon.last_frame').history())")
        before = blender.picture(SIDEBAR)

        blender.run("module('addon.last_frame').clear()")
        blender.wait(shown)
        assert frames and not np.array_equal(blender.picture(SIDEBAR), before)
        assert blender.run("module().last_stats()") == {}
    finally:
        blender.do("space().show_region_ui = False")
