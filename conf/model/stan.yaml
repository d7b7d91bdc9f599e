name: stan
