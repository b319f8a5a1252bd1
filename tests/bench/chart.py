"""The benchmark's ratios as an SVG bar chart."""
COLOURS = ["#0b5cad", "#5aa2e8", "#8a8a8a", "#b0b0b0", "#d2d2d2"]
LEFT, WIDTH, BAR, TOP = 130, 560, 11, 58
LONGEST = 20


def text(x, y, content, anchor="start", size=12):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{content}</text>'


def box(x, y, width, colour):
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(path, names, rows):
    scale = WIDTH / min(max(max(ratios) for ratios in rows.values()), LONGEST)
    group = BAR * (len(names) + 1)
    height = TOP + group * len(rows)
    parts = [text(LEFT, 18, "Time as a multiple of the bare directory's (the dashed line). Shorter is better. "
                            f"Bars are cut at {LONGEST}.")]
    for place, (name, colour) in enumerate(zip(names, COLOURS)):
        parts += [box(LEFT + place * 120, 31, 10, colour), text(LEFT + place * 120 + 14, 40, name)]
    for row, (work, ratios) in enumerate(rows.items()):
        top = TOP + row * group
        parts.append(text(LEFT - 8, top + group / 2, work, "end"))
        for place, (ratio, colour) in enumerate(zip(ratios, COLOURS)):
            y, length = top + place * BAR, min(ratio, LONGEST)
            parts += [box(LEFT, y, length * scale, colour),
                      text(LEFT + max(length, 1) * scale + 4, y + 9, f"{ratio:.1f}", size=10)]
    parts.append(f'<path d="M{LEFT + scale:.1f} {TOP - 6}V{height}" stroke="black" stroke-dasharray="3"/>')
    with open(path, "w") as file:
        file.write(f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 50}" height="{height}" '
                   'font-family="sans-serif">\n<rect width="100%" height="100%" fill="white"/>\n'
                   + "\n".join(parts) + "\n</svg>\n")
