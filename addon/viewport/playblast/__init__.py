"""Renders a viewport over the frame range. Blender's own playblast calls no add-on's engine."""

from contextlib import ExitStack

import bpy

from .. import live


class MESHLET_OT_playblast(bpy.types.Operator):
    bl_idname = "meshlet.playblast"
    bl_label = "Meshlet Playblast"
    bl_description = (
        "Render this view over the frame range, in the size and format of Output Properties"
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Switch this view to Rendered mode, with Meshlet as the engine")
        return live.is_ours(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not self._begin(context):
            return {"CANCELLED"}
        while (state := self._step(context)) == {"RUNNING_MODAL"}:
            pass
        return state

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if not self._begin(context):
            return {"CANCELLED"}
        manager = context.window_manager
        timer = manager.event_timer_add(0.001, window=context.window)
        self._cleanup.callback(manager.event_timer_remove, timer)
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        """Takes all input, so that nothing edits the scene or moves the view meanwhile."""
        if event.type == "ESC":
            self.cancel(context)
            self.report({"INFO"}, "The playblast was cancelled")
            return {"CANCELLED"}
        return self._step(context) if event.type == "TIMER" else {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        self._cleanup.close()

    def _begin(self, context: bpy.types.Context) -> bool:
        from ....native_bridge.errors import MeshletError
        from .recording import Recording

        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        try:
            self._recording, self._cleanup = Recording(context), ExitStack()
        except MeshletError as error:
            self.report({"ERROR"}, str(error))
            return False
        self._cleanup.callback(self._recording.close)
        self._cleanup.callback(context.area.header_text_set, None)
        return True

    def _step(self, context: bpy.types.Context) -> set[str]:
        from ...failures import describe

        recording = self._recording
        try:
            if recording.done < len(recording.frames):
                recording.add_frame()
                progress = f"{recording.done} of {len(recording.frames)} frames"
                context.area.header_text_set(f"Playblast: {progress}. Esc cancels")
                return {"RUNNING_MODAL"}
            self.report({"INFO"}, f"Wrote {recording.finish()}")
        except Exception as error:
            self._cleanup.close()
            self.report({"ERROR"}, describe(error))
            return {"CANCELLED"}
        self._cleanup.close()
        return {"FINISHED"}


def _draw_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    if context.engine == "MESHLET":
        menu.layout.separator()
        menu.layout.operator("meshlet.playblast", icon="RENDER_ANIMATION")


def register(undo: ExitStack) -> None:
    bpy.utils.register_class(MESHLET_OT_playblast)
    undo.callback(bpy.utils.unregister_class, MESHLET_OT_playblast)
    bpy.types.VIEW3D_MT_view.append(_draw_menu)
    undo.callback(bpy.types.VIEW3D_MT_view.remove, _draw_menu)
