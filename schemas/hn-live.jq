# The site changes by the minute, so this holds the shape and not the values.
# Each line is one output, and every output must be true.
def filled: type == "string" and test("\\S");

(type == "array" and length == 5),
all(.[]; .title | filled),
(map(.title) | length == (unique | length)),
all(.[]; .comments | type == "array" and length <= 3),
all(.[].comments[]; (.user | filled) and (.text | filled)),
([.[].comments[]] | length >= 1)
