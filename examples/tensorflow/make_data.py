"""Print made-up houses as CSV: three scaled features and a price."""

import random

random.seed(1)
print("area,rooms,age,price")
for _ in range(2000):
    area, rooms, age = (random.gauss(0, 1) for _ in range(3))
    price = 3 + 2 * area + 0.5 * rooms - age + random.gauss(0, 0.1)
    print(f"{area:.4f},{rooms:.4f},{age:.4f},{price:.4f}")
