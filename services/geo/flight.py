"""From a flight's frames to its figures, its GeoJSON and its picture."""

import json
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import shapely
from google.protobuf.json_format import MessageToDict

from cropscout.v1.geo_pb2 import MapFlightRequest, MapFlightResponse

from .damage import add_up, plan_treatment
from .drawing import Layer, draw_map
from .ground import Ground, polygonal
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

    seen = shapely.union_all([footprint(placed[n]) for n in {piece.frame for piece in pieces}])
    seen = polygonal(seen.intersection(ground.boundary) if ground.boundary else seen)
    treat = polygonal(shapely.union_all(treatment.cells).intersection(seen))
    unseen = ground.boundary.difference(seen) if ground.boundary else shapely.Polygon()
    layers: list[Layer] = [("seen", seen, {}), ("unseen", unseen, {}), ("treat", treat, {})]
    for row in result.zones:
        if row.zone in ground.zones:
            figures = MessageToDict(row.damage, preserving_proto_field_name=True)
            shares = figures.pop("percent_by_label", {})  # a GIS cannot style by a nested value
            figures = {f"{label}_percent": share for label, share in shares.items()} | figures
            layers.append(("zone", ground.zones[row.zone], {"zone": row.zone} | figures))
    for piece in pieces:
        placement = placed[piece.frame].placement
        origin = {
            "zone": piece.zone,
            "frame": frames[piece.frame].id,
            "source": placement.source,
            "uncertainty_m": round(placement.uncertainty_m, 2),
        }
        layers.append(("ground", piece.shape, origin))
        for label, shape in zip(piece.labels, piece.damage, strict=True):
            layers.append(
                ("damage", shape, origin | {"label": label, "area_m2": round(shape.area, 5)})
            )
    features = ",".join(_features(layers, ground))
    result.geojson = f'{{"type":"FeatureCollection","features":[{features}]}}'
    result.png = draw_map(layers, dict(request.labels), ground.markers)
    return result


def _features(layers: list[Layer], ground: Ground) -> Iterator[str]:
    shapes = ground.to_degrees(np.array([shape for _, shape, _ in layers], object))
    for (kind, _, properties), shape, text in zip(
        layers, shapes, shapely.to_geojson(shapes), strict=True
    ):
        if shape.area:
            described = json.dumps({"kind": kind} | properties)
            yield f'{{"type":"Feature","properties":{described},"geometry":{text}}}'
