SIZE = 10


def depth(text):
    deepest = level = 0
    for character in text:
        level += 1 if character == "(" else -1
        deepest = max(deepest, level)
    return deepest


assert depth("(" * SIZE + ")" * SIZE + "()") == SIZE
