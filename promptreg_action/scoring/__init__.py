"""Stage 4: checks, scores and the verdict. Pure: no git, network or terminal."""
