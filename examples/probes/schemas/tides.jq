.tides | length >= 2 and all(.[]; (.time | test("^\\d\\d:\\d\\d$")) and (.metres | type == "number"))
