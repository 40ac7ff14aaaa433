def pigment_border(cube, outline, hidden):
    return outline
