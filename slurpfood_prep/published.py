"""SLURPFOOD's published splits (Porjazovski, Moisio and Kurimo, Interspeech 2024)."""

OOV_INTENTS = (
    "alarm_query", "audio_volume_down", "audio_volume_other", "calendar_query", "calendar_remove",
    "datetime_convert", "email_addcontact", "email_sendemail", "general_joke", "iot_coffee",
    "iot_hue_lightup", "iot_wemo_off", "music_dislikeness", "music_likeness", "play_audiobook",
    "play_game", "qa_definition", "qa_maths", "qa_stock", "recommendation_movies",
    "takeaway_order", "transport_taxi", "transport_traffic",
)  # fmt: skip

# Recordings in each computed list, by which SLURP is told from a corpus in its layout.
SIZES = {
    "original": (50_628, 8_690, 13_078),
    "oov": (36_286, 6_216, 3_444),
    "non_oov": (36_287, 6_216, 3_444),
    "mic": (24_209, 4_173, 5_552, 5_552),
}
