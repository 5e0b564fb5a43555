"""The last step of the pipeline for an aerial pack: where one frame lies."""

from cropscout.rpc.client import Clients
from cropscout.v1.common_pb2 import PhotoSource, Pose, Position
from cropscout.v1.geo_pb2 import Frame, PlaceFramesRequest, ReadFrameRequest, Reading

from ..analyses.facts import GivenPose, PhotoFacts
from ..analyses.results import Location, Result
from ..fields.layout import Layout


def locate(
    clients: Clients,
    photo: PhotoSource,
    facts: PhotoFacts,
    result: Result,
    alone: bool,
    layout: Layout | None = None,
    flight_pose: GivenPose | None = None,
) -> None:
    reading = clients.geo.ReadFrame(ReadFrameRequest(photo=photo, alone=alone)).reading
    result.reading = reading.SerializeToString()
    request = PlaceFramesRequest(
        field=layout.as_message() if layout else None,
        frames=[as_frame(facts.name, facts, result.reading, flight_pose)],
    )
    result.location = Location.read(clients.geo.PlaceFrames(request).placements[0])


def as_frame(name: str, facts: PhotoFacts, reading: bytes, flight_pose: GivenPose | None) -> Frame:
    """What was given with the photo wins over what was given for the flight."""
    pose = dict(facts.pose or ())
    for given in filter(None, (flight_pose, facts.given_pose)):
        pose |= given.model_dump(exclude_none=True)
        if given.height_m is not None:
            pose["height_source"] = "given"
        if given.heading_deg is not None:
            pose |= {"heading_source": "given", "heading_doubt_deg": None}
    position = Position(**dict(facts.position)) if facts.position else None
    return Frame(id=name, reading=Reading.FromString(reading), position=position, pose=Pose(**pose))
