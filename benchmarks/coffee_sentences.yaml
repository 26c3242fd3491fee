# The language of Picovoice's coffee orders (Apache-2.0), in hassil's format.
language: en
intents:
  orderDrink:
    data:
      - sentences:
          - "<ask> (a|an) ([{size}];[{roast}];[{numberOfShots}]) {coffeeDrink} [with <extras>]"
expansion_rules:
  ask: (brew|can I (get|have)|may I have|I want|I'd like|(get|give|make) me)
  extras: ({milkAmount} [and {sugarAmount}]|{sugarAmount} [and {milkAmount}])
  amount: "[a [little] bit of|some|a lot of|lots of]"
lists:
  size:
    values: [small, medium, large, (eight|twelve|sixteen|twenty) ounce]
  roast:
    values: [(light|medium|dark) roast]
  numberOfShots:
    values: [(single|double|triple) shot]
  coffeeDrink:
    values: [americano, cappuccino, espresso, latte, "[iced] mocha", "[drip|house|iced] coffee"]
  milkAmount:
    values: ["<amount> ([skim|whole|soy|almond] milk|cream)"]
  sugarAmount:
    values: ["<amount> ([brown] sugar|sweetener)"]
