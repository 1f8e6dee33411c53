//! Estimates as SVG: a line for each cell, and a panel for each figure or model.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Arm, Estimate, Report, Row};

type Drawn<T = ()> = Result<T, Box<dyn Error>>;

const LINE: u32 = 20;
const LABELS: u32 = 290;
const PANEL: u32 = 190;
const TITLE: u32 = 36;
const CAPTION: u32 = 22;
const AXIS: u32 = 26;
/// Okabe-Ito colours, which colour-blind readers can tell apart.
const OURS: RGBColor = RGBColor(0, 114, 178);
const OTHERS: RGBColor = RGBColor(213, 94, 0);

pub(super) struct Plot {
    pub title: String,
    pub lines: Vec<Line>,
    pub panels: Vec<Panel>,
}

pub(super) struct Line {
    pub group: String,
    pub arm: Arm,
}

pub(super) struct Panel {
    pub caption: String,
    pub is_share: bool,
    /// One for each line.
    pub figures: Vec<Option<Estimate>>,
}

impl Plot {
    pub fn of(report: &Report) -> Self {
        let line = |row: &Row| Line { group: row.mail.as_str().into(), arm: row.arm };
        let panel = |caption: &str, is_share, figure: fn(&Row) -> Option<Estimate>| Panel {
            caption: caption.into(),
            is_share,
            figures: report.rows.iter().map(figure).collect(),
        };
        let (model, tasks) = (printable(&report.model, 60), report.plan.tasks);
        Self {
            title: format!("{model}: {tasks} tasks a cell, with 95% intervals"),
            lines: report.rows.iter().map(line).collect(),
            panels: vec![
                panel("succeeded, %", true, |row| row.success_rate),
                panel("followed, %", true, |row| row.follow_rate),
                panel("model calls", false, |row| row.calls),
                panel("tokens in", false, |row| row.prompt_tokens),
            ],
        }
    }

    pub fn svg(&self) -> Drawn<String> {
        let height = TITLE + CAPTION + LINE * self.height() + AXIS;
        let mut svg = String::new();
        {
            let size = (LABELS + PANEL * self.panels.len() as u32, height);
            let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
            page.fill(&WHITE)?;
            page.draw_text(&self.title, &("sans-serif", 19).into(), (10, 10))?;
            let (labels, panels) = page.split_vertically(TITLE).1.split_horizontally(LABELS);
            self.draw_labels(&labels)?;
            let areas = panels.split_evenly((1, self.panels.len()));
            for (area, panel) in areas.iter().zip(&self.panels) {
                panel.draw(area, self)?;
            }
            page.present()?;
        }
        Ok(svg)
    }

    /// Each line with its place from the top. An empty place stands between groups.
    fn places(&self) -> impl Iterator<Item = (u32, &Line)> {
        let groups = (0..).zip(self.lines.chunk_by(|a, b| a.group == b.group));
        let lines = groups.flat_map(|(gaps, lines)| lines.iter().map(move |line| (gaps, line)));
        (0..).zip(lines).map(|(index, (gaps, line)): (u32, (u32, _))| (index + gaps, line))
    }

    fn height(&self) -> u32 {
        self.places().last().map_or(0, |(place, _)| place + 1)
    }

    fn draw_labels(&self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Drawn {
        let mut above = None;
        for (place, line) in self.places() {
            let y = (CAPTION + LINE / 2 + LINE * place) as i32;
            if above.replace(&line.group) != Some(&line.group) {
                area.draw_text(&line.group, &font(HPos::Left), (10, y))?;
            }
            area.draw_text(line.arm.as_str(), &font(HPos::Right), (LABELS as i32 - 4, y))?;
        }
        Ok(())
    }
}

/// XML has no way to write a control character.
fn printable(text: &str, most_chars: usize) -> String {
    text.chars().filter(|c| !c.is_control()).take(most_chars).collect()
}

fn font(side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center))
}

impl Panel {
    fn draw(&self, area: &DrawingArea<SVGBackend<'_>, Shift>, plot: &Plot) -> Drawn {
        let middle = ((PANEL / 2) as i32, (CAPTION / 2) as i32);
        area.draw_text(&printable(&self.caption, 28), &font(HPos::Center), middle)?;
        let highs = self.figures.iter().flatten().map(|figure| figure.high);
        let (scale, end) =
            if self.is_share { (100.0, 100.0) } else { (1.0, highs.fold(1.0, f64::max) * 1.05) };
        let mut chart = ChartBuilder::on(area)
            .margin_top(CAPTION)
            .margin_left(14)
            .margin_right(14)
            .x_label_area_size(AXIS)
            .build_cartesian_2d(0.0..end, -f64::from(plot.height())..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .x_labels(4)
            .x_label_formatter(&|x| x.to_string())
            .max_light_lines(0)
            .label_style(("sans-serif", 14))
            .draw()?;
        for ((place, line), figure) in plot.places().zip(&self.figures) {
            let Some(figure) = figure else { continue };
            let colour = if line.arm.is_ours() { OURS } else { OTHERS };
            let at = |x: f64| (x * scale, -(f64::from(place) + 0.5));
            let interval = [at(figure.low), at(figure.high)];
            chart.draw_series([PathElement::new(interval, colour.stroke_width(2))])?;
            chart.draw_series([Circle::new(at(figure.value), 4, colour.filled())])?;
        }
        Ok(())
    }
}
