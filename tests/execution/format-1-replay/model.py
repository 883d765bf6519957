def rate(rows):
    return rows["late"].clip(lower=0) ** 2 + 4 * (rows["late"] < 0) + rows["ratio"] + rows["debt"] / 50


def anger(rows):
    return rows["text"].str.count("bad") + 2 * rows["text"].str.count("😡")
