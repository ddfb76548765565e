"""Writes images into a folder, each with the tensors that Pillow and torchvision make of it.

Usage: python3 pillow.py DIR

For each image NAME, NAME.WxH.npy holds f32[3,H,W] in levels from 0 to 255.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from torchvision.transforms.v2 import functional

ORIENTATION = 274
SIZES = [(24, 24), (50, 17), (150, 130)]


def write(path: Path, image: Image.Image, orientation: int = 1, progressive: bool = False) -> None:
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    image.save(path, exif=exif, quality=95, subsampling=0, progressive=progressive)
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    levels = functional.pil_to_tensor(upright).float()
    for width, height in [upright.size, *SIZES]:
        np.save(f"{path}.{width}x{height}.npy", functional.resize(levels, [height, width], antialias=True).numpy())


def main() -> None:
    folder = Path(sys.argv[1])
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (67, 101, 4), dtype=np.uint8))
    colour = noise.convert("RGB")
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        write(folder / f"{mode}.png", noise.convert(mode))
    for mode in ("L", "RGB", "CMYK"):
        write(folder / f"{mode}.jpg", colour.convert(mode))
    write(folder / "progressive.jpg", colour, progressive=True)
    for orientation in range(2, 9):
        for extension in ("png", "jpg"):
            write(folder / f"turned{orientation}.{extension}", colour, orientation)


if __name__ == "__main__":
    main()
