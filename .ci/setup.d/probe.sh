conda python314 python=3.14
