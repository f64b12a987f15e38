"""A model carries out steps that are written in words. Each of its calls is taken as a step of a drill would be."""
