name: atten_mixer
