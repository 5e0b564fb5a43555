"""From a flight's frames to its figures, its GeoJSON and its picture."""

from collections import defaultdict

from cropscout.v1.geo_pb2 import MapFlightRequest, MapFlightResponse

from .damage import add_up, plan_treatment
from .drawing import draw_map
from .layers import field_layers, piece_layers, to_geojson
from .merging import footprint, merge
from .placing import place_frames

CELLS_ACROSS_A_FRAME = 8


def map_flight(request: MapFlightRequest) -> MapFlightResponse:
    frames, labels = request.frames, sorted(request.labels)
    placed, ground = place_frames(frames, request.field if request.HasField("field") else None)
    pieces, afloat = merge(frames, placed, ground)
    widest_m = max((abs(placed[piece.frame].span) for piece in pieces), default=0)
    cell_m = max(1, round(widest_m / CELLS_ACROSS_A_FRAME))
    treatment = plan_treatment(pieces, cell_m, request.treat_above_percent)

    result = MapFlightResponse(placements=[each.placement for each in placed], cell_m=cell_m)
    is_afloat = bool(afloat and not pieces)
    treated_m2 = None if is_afloat else treatment.area_m2.sum()
    result.whole.CopyFrom(
        add_up(afloat if is_afloat else pieces, labels, treated_m2, ground.boundary)
    )
    grounded, floating = defaultdict(list), defaultdict(list)
    for number, piece in enumerate(pieces):
        grounded[piece.zone].append(number)
    for piece in afloat:
        floating[piece.zone].append(piece)
    names = sorted({*ground.zones, *ground.zone_of_marker.values()})
    for zone in [*names, None] if None in grounded else names:
        own, shape = grounded[zone], ground.zones.get(zone or "")
        if floating[zone] and not own:
            damage = add_up(floating[zone], labels, None, shape)
        else:
            damage = add_up([pieces[n] for n in own], labels, treatment.area_m2[own].sum(), shape)
        result.zones.add(zone=zone, damage=damage)

    footprints = [footprint(placed[n]) for n in {piece.frame for piece in pieces}]
    layers = [*field_layers(ground, footprints, treatment.cells, result.zones)]
    for piece in pieces:
        layers += piece_layers(piece, frames[piece.frame].id, placed[piece.frame].placement)
    result.geojson = to_geojson(layers, ground)
    result.png = draw_map(layers, dict(request.labels), ground.markers)
    return result
