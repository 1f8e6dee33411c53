//! Grouped bar charts, as SVG.

use std::error::Error;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Spread;

/// The Okabe-Ito colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(86, 180, 233),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
];

/// A bar for each series in each group, with a line for its spread.
#[derive(Debug)]
pub struct Plot {
    title: String,
    series: Vec<String>,
    groups: Vec<(String, Vec<Spread>)>,
}

impl Plot {
    /// A plot with no groups yet. The title names the unit.
    pub fn new(title: &str, series: impl IntoIterator<Item = impl ToString>) -> Self {
        let series = series.into_iter().map(|name| name.to_string()).collect();
        Self { title: title.to_owned(), series, groups: Vec::new() }
    }

    /// Adds a group, with a value for each series.
    pub fn group(&mut self, label: impl Into<String>, values: impl IntoIterator<Item = Spread>) {
        self.groups.push((label.into(), values.into_iter().collect()));
    }

    pub(crate) fn to_svg(&self) -> Result<String, Box<dyn Error>> {
        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, (860, 340)).into_drawing_area();
        page.fill(&WHITE)?;
        let (canvas, legend) = page.split_horizontally(690);
        let top = self
            .groups
            .iter()
            .flat_map(|(_, values)| values)
            .fold(1e-9, |top, value| value.most.max(top));
        let mut chart = ChartBuilder::on(&canvas)
            .caption(&self.title, ("sans-serif", 18))
            .margin(10)
            .x_label_area_size(24)
            .y_label_area_size(44)
            .build_cartesian_2d(0.0..self.groups.len() as f64, 0.0..top * 1.05)?;
        let font = TextStyle::from(("sans-serif", 15));
        chart
            .configure_mesh()
            .disable_x_mesh()
            .x_labels(0)
            .max_light_lines(0)
            .label_style(font.clone())
            .draw()?;

        let width = 0.8 / self.series.len() as f64;
        for (group, (label, values)) in self.groups.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(group as f64 + 0.5, 0.0));
            page.draw_text(label, &font.pos(Pos::new(HPos::Center, VPos::Top)), (x, y + 8))?;
            for (index, (value, colour)) in values.iter().zip(COLOURS.iter().cycle()).enumerate() {
                let left = group as f64 + 0.1 + index as f64 * width;
                let middle = left + width / 2.0;
                chart.draw_series([Rectangle::new(
                    [(left, 0.0), (left + width, value.median)],
                    colour.filled(),
                )])?;
                chart.draw_series([PathElement::new(
                    [(middle, value.least), (middle, value.most)],
                    BLACK,
                )])?;
            }
        }
        for (y, (name, colour)) in
            (50..).step_by(24).zip(self.series.iter().zip(COLOURS.iter().cycle()))
        {
            legend.draw(&Rectangle::new([(0, y), (12, y + 12)], colour.filled()))?;
            legend.draw_text(name, &font, (18, y))?;
        }
        page.present()?;
        drop((chart, canvas, legend, page));
        Ok(svg)
    }
}
