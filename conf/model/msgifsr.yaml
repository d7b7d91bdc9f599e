name: msgifsr
