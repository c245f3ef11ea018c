// The report of one series. The address holds the number of the chosen event.

const seriesView = new SeriesView((event) => setAddress(`${event?.number ?? ""}`));
followAddress((address) => seriesView.open(data, address));
