name: slist
