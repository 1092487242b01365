"""Values that look like an application's: alike in form, and each one different."""

import json
import random

WORDS = "walnut brass linen oak ceramic copper wool marble bamboo leather glass cotton".split()  # noqa: SIM905
KINDS = ["lamp", "chair", "table", "shelf", "mirror", "rug"]


def product(number):
    choose = random.Random(number)
    name = f"{choose.choice(WORDS)} {choose.choice(KINDS)}"
    variants = [
        {
            "stock_keeping_unit": f"SKU-{number}-{variant}",
            "material": choose.choice(WORDS),
            "price_including_tax": {"amount": choose.randrange(9000), "currency": "EUR"},
            "available_for_delivery": choose.random() < 0.8,
        }
        for variant in range(choose.randrange(3, 7))
    ]
    image = f"https://images.example.com/catalogue/products/{number}/original.jpg"
    return json.dumps({"id": number, "name": name, "image": image, "variants": variants}).encode()
