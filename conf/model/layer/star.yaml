name: star
