"""Pictures of a face by Mitsuba, a ray tracer that shares nothing with relit's renderer."""

import mitsuba as mi
import numpy as np

from relit.shape.grid import CONTROL_SIZE, grid_triangles, grid_uv

mi.set_variant("scalar_rgb")


def trace(shape, albedo, pose, size, lights, *, samples=4):
    """(size, size, 3) radiance of a matte face under far `lights`, for a centred `pose`."""
    texture = {"type": "bitmap", "bitmap": mi.Bitmap(np.float32(albedo)), "raw": True}
    mesh = mi.Mesh("face")
    mesh.from_fields(
        mi.TensorXu(np.uint32(grid_triangles(CONTROL_SIZE))),
        mi.TensorXf(np.float32(shape).reshape(-1, 3)),
        texcoords=mi.TensorXf(grid_uv(CONTROL_SIZE).reshape(-1, 2)),
    )
    mesh.set_bsdf(mi.load_dict({"type": "diffuse", "reflectance": texture}))
    camera = mi.ScalarTransform4f().look_at(
        list(pose.to_camera / pose.nearness), [0, 0, 0], list(-pose.rotation[1])
    )
    scene = {
        "type": "scene",
        "integrator": {"type": "direct"},
        "face": mesh,
        "sensor": {
            "type": "perspective",
            "to_world": camera,
            "fov": float(np.degrees(2 * np.arctan(size / 2 * pose.nearness / pose.scale))),
            "film": {"type": "hdrfilm", "width": size, "height": size, "rfilter": {"type": "box"}},
        },
    }
    image = np.zeros((size, size, 3), np.float32)
    for light in np.asarray(lights, float):
        strength = {"type": "rgb", "value": float(np.pi * np.linalg.norm(light))}
        sun = {"type": "directional", "direction": list(-light), "irradiance": strength}
        image += np.array(mi.render(mi.load_dict({**scene, "sun": sun}), spp=samples))
    return image
