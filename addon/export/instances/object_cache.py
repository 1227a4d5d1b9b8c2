"""What has been read of each object and collection, and what depends on what."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ....native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ..linked_files import Link
from ..meshes.mesh_edits import MeshEdits, MeshState
from .assemblies import EMPTY, Assembly, Values
from .object_settings import ObjectSettings


@dataclass(slots=True, eq=False)
class CachedObject:
    """Holds no reference into Blender, so undo and file loads cannot leave it dangling.

    Linked duplicates with equal traits share one that has no name.
    """

    name: str = ""  # of its object
    settings: ObjectSettings | None = None  # None for a collection
    whole: Assembly = EMPTY
    own: Assembly = EMPTY  # without its instances, as particles show it
    values: Values | None = None  # of whole.wanted
    uses: tuple[int, ...] = ()  # uids of the objects, collections, materials and lights it shows
    shapes: list[StoredMesh] = field(default_factory=list)  # in the order they were read
    problems: tuple[str, ...] = ()
    in_world: bool = False  # its instances do not simply follow it when it moves
    editing: bool = False
    is_lamp: bool = False
    bare_mesh: int = 0  # the uid of its mesh, if it shows that as it is
    mesh_state: MeshState | None = None  # if it shows a large mesh

    def differs_only_in_mesh(self, other: "CachedObject") -> bool:
        """Whether each is one plain mesh, and all that is known of the two objects is alike."""
        if not all(len(it.shapes) == 1 and it.whole.lineage is None for it in (self, other)):
            return False
        own, theirs = ((it.settings, it.problems, it.editing) for it in (self, other))
        return own == theirs and not (self.settings and self.settings.link)

    def renamed(self, name: str, key: int) -> "CachedObject":
        """For another object that shows the same bare mesh."""
        part = self.own.parts[0]._replace(name=name, uid=key)
        own = Assembly.of(part)
        return replace(self, name=name, own=own, whole=own)


class ObjectCache:
    def __init__(self) -> None:
        self.valid: dict[int, CachedObject] = {}
        self.stale: dict[int, CachedObject] = {}  # their shapes may serve again
        self.mesh_edits = MeshEdits()
        self._users: defaultdict[int, set[int]] = defaultdict(set)
        self._links: dict[int, Link] = {}

    def enter(self, key: int, record: CachedObject) -> None:
        self.valid[key] = record
        self.stale.pop(key, None)
        for used in record.uses:
            self._users[used].add(key)
        if record.settings and record.settings.link:
            self._links[key] = record.settings.link

    def linking(self) -> list[CachedObject]:
        """The records that link a file, and maybe a few that once did."""
        return [self.valid[key] for key in self._links if key in self.valid]

    def outdated_links(self) -> set[Link]:
        return {link for link in set(self._links.values()) if link.is_outdated}

    def drop_changed_files(self) -> None:
        """Blender announces no change to a linked file."""
        outdated = self.outdated_links()
        for key in (
            [key for key, link in self._links.items() if link in outdated] if outdated else ()
        ):
            del self._links[key]
            self.drop(key)

    def drop(self, key: int) -> None:
        if record := self.valid.pop(key, None):
            self.stale[key] = record
        self.drop_users(key)

    def drop_users(self, key: int) -> None:
        for user in self._users.pop(key, ()):
            self.drop(user)

    def drop_all(self) -> None:
        self.stale |= self.valid
        self.mesh_edits = MeshEdits()
        self.valid, self._users = {}, defaultdict(set)

    def keep(self, roots: Iterable[int]) -> set[int]:
        """Forgets what the roots do not reach. Returns the uids of all that they do."""
        found = reached = set(roots)
        while found:
            records = filter(None, set(map(self.valid.get, found)))
            found = {used for record in records for used in record.uses} - reached
            reached |= found
        for key in [key for key in self.valid if key not in reached]:
            for used in self.valid.pop(key).uses:
                self._users.get(used, set()).discard(key)
        for key in self._users.keys() - reached:
            del self._users[key]
        self._links = {key: link for key, link in self._links.items() if key in reached}
        self.stale = {}
        return reached
