"""XC-Translate (Conia et al., 2024): hard names in sentences that real systems translated."""
