name: narm
