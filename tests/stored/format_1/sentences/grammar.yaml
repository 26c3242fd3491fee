language: en
intents:
  alarm: {data: [{sentences: ["[wake me] at {1..12:hour}"]}]}
  lights: {data: [{sentences: ["{room} (on|off)"], slots: {dimmed: false}}]}
lists: {room: {values: [hall, {in: den, out: study}]}}
