# The board, and the drawing of exhibits
"{k:,} of {n:,} ({share:.0%})": "{k:,} / {n:,}（{share:.0%}）"
